from functools import cached_property

from torch import Tensor


class Encoding:
    """What an encoder says of a batch. Each tensor is (batch, latents), in float32."""

    codes: Tensor  # the best guess for each image, which is what is scored
    z: Tensor  # what the decoder is given: a sample, where there is a posterior
    kl_terms: Tensor  # from the prior; 0 for a latent that has no KL
    has_kl = True

    def __init__(self, codes: Tensor, z: Tensor | None = None, kl_terms: Tensor | None = None) -> None:
        self.codes, self.z = codes, codes if z is None else z
        self.has_kl = kl_terms is not None
        self.kl_terms = codes.new_zeros(codes.shape) if kl_terms is None else kl_terms

    @cached_property
    def kl(self) -> Tensor:
        """Summed over latents and averaged over the batch: the scale on which published β values are stated."""
        return self.kl_terms.sum() / len(self.codes)

    def covariance(self, of_samples: bool) -> Tensor:
        """(latents, latents) over the batch, of the codes or of `z`."""
        values = self.z if of_samples else self.codes
        centred = values - values.mean(0)
        return centred.T @ centred / len(centred)

    def gaussian_total_correlation(self) -> Tensor:
        """The total correlation, in nats, of a Gaussian with the covariance of the latents that vary."""
        covariance = self.covariance(of_samples=True).double()
        varying = covariance.diagonal() > 1e-12
        covariance = covariance[varying][:, varying]
        return 0.5 * (covariance.diagonal().log().sum() - covariance.logdet())
