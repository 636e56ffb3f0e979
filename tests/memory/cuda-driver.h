/* A stand-in for CUDA's driver, on which GStreamer's real CUDA library runs. Its device memory is lavapipe's,
 * and a copy in a stream is not made until someone waits for that. */
#pragma once

#include <glib.h>

typedef struct {
  gsize x, y;
  int type;
  void *host, *device, *array;
  gsize pitch;
} CopySide;

typedef struct {
  CopySide from, to;
  gsize width, height;
} Copy;

enum { ON_HOST = 1, ON_DEVICE = 2 };

int cuMemcpy2DAsync_v2(const Copy *copy, void *stream);
