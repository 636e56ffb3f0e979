/* Shrinking a frame with a filter, so that all its pixels count and fine patterns do not alias. */
#pragma once

#include "frames/assembly.h"

typedef struct {
  XpuAffine to_frame;           /* from the result's pixels to the stored frame's */
  XpuSize size;                 /* of the result */
  gboolean clamps;              /* to the gamut, before filtering */
  gboolean interpolates_chroma; /* or else a subsampled one is repeated, which takes a quarter of the reads */
} XpuResampling;

/* Whether such a map shrinks a frame along its rows or columns. Otherwise the filter is the bilinear one, or
 * the map is at an angle that the filter cannot follow. */
gboolean xpu_antialias_applies(const XpuAffine *to_frame);
/* Ends a kernel that has declared its frame as "frame" with a main(), which calls
 * "void put(ivec2 at, vec4 colour)" for each pixel of the result. Sets the grid. */
void xpu_assembly_antialias(XpuAssembly *assembly, const XpuResampling *resampling);

/* All of a frame into a scratch frame that is stored the same way round. */
typedef struct {
  const XpuFrame *from, *to;
  gboolean clamps;
} XpuShrinking;

/* An XpuAssembler for an XpuShrinking. */
void xpu_antialias_assemble(XpuAssembly *assembly, gconstpointer data);
