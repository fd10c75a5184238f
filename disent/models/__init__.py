"""Models as Lightning modules. They know torch and Lightning, and nothing of datasets, metrics or configs."""

from disent.models.ada_gvae import AdaGVAE
from disent.models.annealed_vae import AnnealedVAE
from disent.models.autoencoder import Autoencoder
from disent.models.beta_tcvae import BetaTCVAE
from disent.models.beta_vae import BetaVAE
from disent.models.dip_vae import DIPVAEI, DIPVAEII
from disent.models.factor_vae import FactorVAE
from disent.models.factorized_support import FactorizedSupport
from disent.models.joint_vae import JointVAE
from disent.models.latents import Categorical, Continuous, Encoding, Gaussian, Latent, Periodic, Posterior, Quantized
from disent.models.networks import Gated, Locatello, Network, Palette, Small
from disent.models.pose import Pose, PoseVAE
from disent.models.qlae import QLAE
from disent.models.retired import BoxVAE, Broadcast  # noqa: F401 - stored runs name them
from disent.models.vae import VAE

__all__ = [
    "DIPVAEI",
    "DIPVAEII",
    "QLAE",
    "VAE",
    "AdaGVAE",
    "AnnealedVAE",
    "Autoencoder",
    "BetaTCVAE",
    "BetaVAE",
    "Categorical",
    "Continuous",
    "Encoding",
    "FactorVAE",
    "FactorizedSupport",
    "Gated",
    "Gaussian",
    "JointVAE",
    "Latent",
    "Locatello",
    "Network",
    "Palette",
    "Periodic",
    "Pose",
    "PoseVAE",
    "Posterior",
    "Quantized",
    "Small",
]
