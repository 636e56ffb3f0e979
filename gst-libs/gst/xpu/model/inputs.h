/* What each input of a model that takes a picture is given. One gets the picture. Each of the others is a
 * constant, or recurrent state, which an output gives for the next frame. */
#pragma once

#include "model/modelinfo.h"
#include "model/output-analysis.h"
#include "model/preprocessing.h"

enum { XPU_MAX_FED_INPUTS = 32, XPU_MAX_FED_VALUES = 8 };

typedef enum { XPU_INPUT_PICTURE, XPU_INPUT_CONSTANT, XPU_INPUT_STATE } XpuInputRole;

typedef struct {
  XpuInputRole role;
  XpuShape shape;
  guint n_values; /* of a constant; they repeat to fill it */
  double values[XPU_MAX_FED_VALUES];
} XpuInput;

/* It holds no pointers. */
typedef struct {
  guint count, picture;
  gint64 width, height, channels; /* of the picture; a side is -1 while it is open */
  gboolean tells_size;            /* of the picture, which the model then scales its boxes to */
  gboolean makes_picture;         /* which the caller may say, so that any last outputs can be state */
  XpuInput items[XPU_MAX_FED_INPUTS];
  /* The specialised network's inputs are the picture and then the states. These are the states' outputs,
   * which it has last: */
  guint n_states, state_outputs[XPU_MAX_FED_INPUTS];
} XpuInputs;

/* Which input gets the picture. */
gboolean xpu_inputs_find_picture(const XpuNetwork *network, guint *picture, GError **error);
/* Finds the picture, with the size that the file declares. */
gboolean xpu_inputs_init(XpuInputs *inputs, const XpuNetwork *network, GError **error);
/* Takes the picture's size from "WIDTHxHEIGHT". Fails if the file has another, or neither has any. */
gboolean xpu_inputs_set_size(XpuInputs *inputs, const XpuNetwork *network, const char *size, GError **error);
/* Gives every input its role for a picture of the size in @inputs, whatever size the file declares. */
gboolean xpu_inputs_assign(XpuInputs *inputs, const XpuNetwork *network, const XpuModelinfo *info,
                           GError **error);
/* After that: specialises @network, and finds the states' shapes and outputs. */
gboolean xpu_inputs_specialise(XpuInputs *inputs, XpuNetwork *network, GError **error);
/* After that: lets the picture be stored in fp16, if these @steps keep it within that range. */
void xpu_inputs_bound(XpuNetwork *network, const XpuPreprocessing *steps);

gboolean xpu_inputs_has_state_output(const XpuInputs *inputs, guint output);
