"""What turns a plain Trainer's fit into a run: the callbacks that fill its folder, and its stream of batches."""
