name: small
_target_: disent.models.Small
latents: 10
