name: file
_target_: disent.data.ImageFile
path: null  # required: an npz, npy, HDF5, .pt, safetensors, MATLAB, idx, TIFF or MRC file
images_key: null  # the array of images; by default found by name or shape
factors_key: null  # the array of factors; by default found by name; false for none
factors_path: null  # or a table with the images' identifiers, or with a row for each in the same order
pair_by: null  # if an error asks how rows belong to images: a column's name, index or position
factor_names: null  # names for the columns of an array
factor_columns: null  # the factors to use, such as [shape, x]; by default all
group_column: null  # images that belong together, such as one subject's: ada_gvae draws its pairs from them
kinds: null  # such as {shape: categorical, angle: periodic}; the others are guessed
header: null  # true or false, where the table leaves it unclear
decimal: null  # its decimal mark, likewise
as_written: false  # true looks for no slips in it: labels spelt differently are different classes
size: 64  # a side, [height, width], or null to keep the size
fit: pad  # adds margins to keep the aspect; or crop, or stretch
pixel_range: null  # [black, white]; by default inferred
alpha: null  # whether the last of 2 or 4 channels is transparency; by default only where the file says so
background: 0.0  # the grey of padding and behind transparent pixels, from 0 to 1
axes: null  # of the array, such as nhwc or hwn: n images, c channels, h height, w width; by default inferred
cache_dir: null  # by default $DISENT_CACHE, or else ~/.cache/disent
correlate: []
hold_out: []  # such as [{shape: heart, x: {min: 0.5}}]
test_share: null  # of the images, kept from training; score them with scoring.distribution=held_out
split: content  # keeps near copies on one side of the test share; position draws rows at random
pin: []  # factors that get a latent of their own, from their labels
pin_labels: null  # the most labelled images that the pins may use
condition: []  # known nuisances: factors that the decoder is given
