/* The GLSL that finds a frame's samples in its planes. */
#pragma once

#include "frames/assembly.h"

/* What users' code has no business with is named apart from it. */
typedef struct {
  char text[96];
} XpuHiddenName;

/* As in "xpu_frame_plane1". A negative @number is left out. */
XpuHiddenName xpu_hidden_name(const char *name, const char *suffix, int number);

/* After the planes are declared: the functions "pair0", which gives the first component and alpha, and
 * "pair1", which gives the two that may be subsampled. Each takes a place among its own samples. */
void xpu_samples_declare(XpuAssembly *assembly, const char *name, const XpuFrameFormat *format);
/* The alpha sample of a pixel that is opaque. */
float xpu_samples_opaque(const XpuFrameFormat *format);
