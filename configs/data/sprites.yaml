name: sprites
recipe: fast
_target_: disent.data.Sprites
size: 64  # 32, 64 or 128
style: plain  # plain, color or noisy
counts: {shape: 3, scale: 6, orientation: 40, x: 32, y: 32}
fixed: {shape: null, scale: null, orientation: null, x: null, y: null}  # a class, to hold that factor there
renderer_version: 1  # a record of how the images were drawn
correlate: []
hold_out: []
pin: []  # factors that get a latent of their own, from their labels
pin_labels: null  # the most labelled images that the pins may use
condition: []  # known nuisances: factors that the decoder is given
