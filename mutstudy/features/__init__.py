"""Model inputs: tokens, the gene matrix, and the feature blocks and augmentation of the ensemble."""
