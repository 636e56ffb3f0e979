/* What the tests of the elements share. They reach the plugin as an application does, but for its marks. */
#pragma once

#include "stats.h"

#include "analytics/marks.h"

#include <gst/analytics/analytics.h>
#include <gst/check/gstcheck.h>
#include <gst/check/gstharness.h>
#include <gst/video/video.h>

/* GStreamer has tensor metadata from 1.26. Before, the tests that need just any result take classes. */
#define HAS_TENSORS GST_CHECK_VERSION(1, 26, 0)
#if HAS_TENSORS
#define ANY_DECODER "decoder=none"
#else
#define ANY_DECODER "decoder=classifier threshold=0"
#endif

/* The size of the input of the models that make_models.py writes. */
enum { INPUT_WIDTH = 32, INPUT_HEIGHT = 24 };

/* An xpuinfer with a bus, not yet started, that runs one of those models with these @properties. */
GstElement *make_infer(const char *model, const char *properties);
/* The same in a harness. */
GstHarness *make_harness(const char *model, const char *properties);
/* Also drops the messages on the element's bus, which would keep the element alive. */
void free_harness(GstHarness *harness);
/* Sends caps, which may be given @more fields. */
GstVideoInfo set_format(GstHarness *harness, GstVideoFormat format, int width, int height, const char *more);
/* Every byte is @value. */
GstBuffer *make_flat_frame(const GstVideoInfo *info, guint8 value);
/* Whether it has what ANY_DECODER gives. */
gboolean has_result(GstBuffer *frame);
#if HAS_TENSORS
/* Copies the frame's only tensor, of @count floats. */
float *read_tensor(GstBuffer *frame, gsize count);
#endif
/* The element's bus must hold exactly one error, and that must contain @text. */
void expect_one_error(GstElement *element, const char *text);

/* A harness round any element, which is given @runtime unless that is NULL. "%s" in @line is the models'
 * folder. */
GstHarness *make_harness_in(GstXpuRuntime *runtime, const char *line);
/* The entry of the harness's element under "streams". */
GstStructure *stream_stats(GstXpuRuntime *runtime, GstHarness *harness);
/* Waits until all that was pushed has come out. */
void drain_harness(GstHarness *harness);
void flush_harness(GstHarness *harness);
/* Bytes that follow from @seed. */
GstBuffer *make_noise(gsize size, guint32 seed);
gboolean same_bytes(GstBuffer *a, GstBuffer *b);

/* Marks it as an xpuinfer named "door" would, which has detected @n_objects from the first on. */
GstBuffer *add_mark(GstBuffer *frame, XpuCoverage coverage, guint n_objects);
/* That of the first xpuinfer. */
XpuMark first_mark(GstBuffer *frame);
/* How many warnings on the element's bus contain @text. It takes all the messages. */
int count_warnings(GstElement *element, const char *text);
