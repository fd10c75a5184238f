name: palette
_target_: disent.models.Palette
latents: 12
colours: 6  # in each image; every pixel is a mixture of them
width: 64
