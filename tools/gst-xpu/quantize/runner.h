/* Runs a draft on the device, in fp32, with any of its tensors as the outputs. */
#pragma once

#include "draft.h"

#include "decoders/description.h"
#include "model/workspace.h"

/* How the model is fed. */
typedef struct {
  const XpuDescription *description;
  XpuType picture_type;
  XpuDevice *device;
} Feed;

/* An input beyond the model's own. The caller may change its @value between runs. */
typedef struct {
  const char *name;
  XpuTensor *value;
} ExtraInput;

typedef struct Runner Runner;

/* With the tensors of these @names as its outputs, or its own for NULL. @extra may be NULL. */
XpuIr *draft_import(const Draft *draft, const Feed *feed, const GPtrArray *names, const ExtraInput *extra,
                    GError **error);
Runner *runner_new(const Draft *draft, const Feed *feed, const GPtrArray *names, const ExtraInput *extra,
                   GError **error);
void runner_free(Runner *runner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Runner, runner_free)

/* What xpuinfer gives the model for this frame. */
XpuTensor *feed_preprocess(const Feed *feed, GstSample *frame, GError **error);
/* Returns an XpuTensor for each output. */
GPtrArray *runner_run(Runner *runner, XpuTensor *picture, GError **error);
