name: dsprites
recipe: fast
_target_: disent.data.DSprites
renderer_version: 1  # a record of how the images were drawn
correlate: []  # such as [[x, y, 0.9]]
hold_out: []  # such as [{x: [0, 15], y: [0, 15]}]
pin: []  # factors that get a latent of their own, from their labels
pin_labels: null  # the most labelled images that the pins may use
condition: []  # known nuisances: factors that the decoder is given
