# Frames that are turned, cropped or shrunk.
