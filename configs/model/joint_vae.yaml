name: joint_vae
_target_: disent.models.JointVAE
likelihood: bernoulli  # gaussian or relative
classes: [3]  # of each categorical latent; every class takes one of network.latents, and the rest are Gaussian
gamma: 150
capacity: {schedule: linear, start: 0, end: 40}  # of the Gaussians, in nats
class_capacity: {schedule: linear, start: 0, end: 1}  # as a share of the most that the classes can hold
temperature: 0.67
align: false  # only Gaussian latents can be

when:
  recipe=fast:  # its steep price on the capacity needs more and gentler steps
    steps: 4000
    batch_size: 64
    lr: {start: 8.0e-3}
  recipe=images:
    model: {align: false}
