# What a model's input is given, and the files that people type.
