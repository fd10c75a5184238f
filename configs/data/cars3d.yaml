name: cars3d
_target_: disent.data.Cars3D
path: null  # nips2015-analogy-data.tar.gz, or a folder with its cars; without a path it is downloaded
url: null  # a mirror of the same file
cache_dir: null  # by default $DISENT_CACHE, or else ~/.cache/disent
correlate: []
hold_out: []
pin: []  # factors that get a latent of their own, from their labels
pin_labels: null  # the most labelled images that the pins may use
condition: []  # known nuisances: factors that the decoder is given
