name: dsprites_file
recipe: fast
_target_: disent.data.DSpritesFile
path: null  # the official npz or HDF5; without a path it is downloaded
variant: npz  # which to download: npz or hdf5
url: null  # a mirror of the same file
cache_dir: null  # by default $DISENT_CACHE, or else ~/.cache/disent
correlate: []
hold_out: []
pin: []  # factors that get a latent of their own, from their labels
pin_labels: null  # the most labelled images that the pins may use
condition: []  # known nuisances: factors that the decoder is given
