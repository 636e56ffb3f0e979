/* A query by which an element learns of the xpuinfer elements upstream that detect, whatever lies between. */
#pragma once

#include "infer/inference.h"

/* Whether there is any upstream of a @sink pad. */
gboolean gst_xpu_detectors_exist(GstPad *sink);
/* The first of the @labels that no detector upstream can give, and some @examples of theirs. NULL when there
 * is none, or that cannot be known. */
char *gst_xpu_detectors_find_missing(GstPad *sink, const GPtrArray *labels, char **examples);
/* For xpuinfer, which then passes the query on. It does nothing to another query. */
void gst_xpu_detectors_answer(GstQuery *query, const XpuInference *inference);

/* Sees to it that the labels of object-class are ones that occur. For the streaming thread. */
typedef struct GstXpuClassCheck GstXpuClassCheck;

GstXpuClassCheck *gst_xpu_class_check_new(const char *object_class);
void gst_xpu_class_check_free(GstXpuClassCheck *check);
/* Fails when no detector upstream of @sink can give one of the labels. Where that cannot be known, it watches
 * the frames, and @element posts one warning if a label is long in coming. */
gboolean gst_xpu_class_check_frame(GstXpuClassCheck *check, GstElement *element, GstPad *sink,
                                   GstBuffer *frame, GError **error);
void gst_xpu_class_check_end(GstXpuClassCheck *check, GstElement *element);
