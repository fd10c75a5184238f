name: folder
_target_: disent.data.ImageFolder
path: null  # required: a folder of images, searched at any depth
factors_path: null  # a CSV, xlsx or Parquet table with a column of file names
file_column: null  # that column; by default found by its content
factor_columns: null  # the factors to use, such as [shape, x]; by default all
group_column: null  # images that belong together, such as one subject's: ada_gvae draws its pairs from them
kinds: null  # such as {shape: categorical, angle: periodic}; the others are guessed
header: null  # true or false, where the table leaves it unclear
decimal: null  # its decimal mark, likewise
size: 64  # a side, [height, width], or null to keep the size
pixel_range: null  # [black, white]; by default inferred
background: 0.0  # the grey behind transparent pixels, from 0 to 1
cache_dir: null  # by default $DISENT_CACHE, or else ~/.cache/disent
correlate: []
hold_out: []  # such as [{shape: heart, x: {min: 0.5}}]
test_share: null  # of the images, kept from training; score them with scoring.distribution=held_out
