# Pixel formats, HDR and interlaced frames.
