# What a model's outputs are read as.
