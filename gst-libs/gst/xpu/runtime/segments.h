/* A segment is a stretch of a graph for one engine, as a graph of its own. A graph is cut into segments when
 * it has a node that is not for the GPU, or touches memory whose caches must be kept in step with another
 * engine's. */
#pragma once

#include "runtime/nodes.h"

static inline const XpuEngine *xpu_segment_engine(const XpuGraph *segment)
{
  return xpu_graph_node(segment, 0)->engine;
}

gboolean xpu_graph_prepare_segments(XpuGraph *graph, GError **error);
gboolean xpu_segments_conflict(const XpuGraph *a, const XpuGraph *b);
/* Brings what other engines wrote over to the segment's own. */
gboolean xpu_segment_claim_buffers(const XpuGraph *segment, GError **error);
