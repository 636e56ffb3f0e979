#include "runtime/segments.h"

static XpuGraph *begin_segment(XpuGraph *graph)
{
  if (graph->n_segments == graph->segments->len) {
    XpuGraph *segment = xpu_graph_new(graph->device);
    segment->is_uncounted = graph->is_uncounted;
    segment->is_segment = TRUE;
    g_ptr_array_add(graph->segments, segment);
  }
  xpu_graph_reset(xpu_graph_segment(graph, graph->n_segments));
  return xpu_graph_segment(graph, graph->n_segments++);
}

static gboolean can_join(const XpuGraph *segment, const XpuWork *node)
{
  const XpuEngine *engine = xpu_segment_engine(segment);
  return engine == node->engine && (!engine->can_join || engine->can_join(segment, node));
}

static XpuSharedModel *find_session_model(const XpuGraph *graph, guint segment)
{
  const XpuModel *model = segment < graph->n_segments
                              ? xpu_work_session_model(xpu_graph_node(xpu_graph_segment(graph, segment), 0))
                              : NULL;
  return model ? model->shared : NULL;
}

gboolean xpu_graph_prepare_segments(XpuGraph *graph, GError **error)
{
  XpuGraph *segment = NULL;
  if (graph->prepared)
    return TRUE;
  if (!graph->segments)
    graph->segments = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_graph_free);
  graph->n_segments = 0;
  xpu_graph_drop_unused_recordings(graph);
  for (guint i = 0; i < graph->nodes->len; i++) {
    segment = segment && can_join(segment, xpu_graph_node(graph, i)) ? segment : begin_segment(graph);
    xpu_graph_add_node_of(segment, graph, i);
  }
  for (guint i = 0; i < graph->n_segments; i++) {
    segment = xpu_graph_segment(graph, i);
    segment->feeds = find_session_model(graph, i + 1);
    segment->reduces = i > 0 && !segment->feeds ? find_session_model(graph, i - 1) : NULL;
    const XpuEngine *engine = xpu_segment_engine(segment);
    if (engine->prepare && !engine->prepare(segment, error))
      return FALSE;
  }
  return graph->prepared = TRUE;
}

gboolean xpu_segments_conflict(const XpuGraph *a, const XpuGraph *b)
{
  const XpuEngine *engine = xpu_segment_engine(a);
  if (engine == xpu_segment_engine(b) && engine->conflict && engine->conflict(a, b))
    return TRUE;
  for (guint i = 0; i < a->accesses->len; i++) {
    const XpuAccess access = xpu_access_widen(xpu_graph_access(a, i));
    for (guint j = 0; j < b->accesses->len; j++)
      if (xpu_graph_access(b, j)->memory == access.memory &&
          xpu_accesses_conflict(&access, xpu_graph_access(b, j)))
        return TRUE;
  }
  return FALSE;
}

gboolean xpu_segment_claim_buffers(const XpuGraph *segment, GError **error)
{
  for (guint i = 0; i < segment->accesses->len; i++) {
    const XpuAccess *access = xpu_graph_access(segment, i);
    XpuBuffer *buffer = xpu_access_buffer(access);
    if (buffer->sharing &&
        !xpu_sharing_claim(buffer, xpu_segment_engine(segment)->side, access->writes, error))
      return FALSE;
  }
  return TRUE;
}
