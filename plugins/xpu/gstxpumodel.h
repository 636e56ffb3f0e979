/* The properties that say how to run a model, for every element that does. */
#pragma once

#include "gstxpuelement.h"
#include "infer/inference.h"

/* They are fields of the XpuInferenceOptions at this @offset in the element. */
void gst_xpu_model_class_add_properties(gpointer klass, gssize offset, GParamFlags model_file_flags);
/* Posts xpu-setup, in which each field is a property with the value that it came to. @decoder may be NULL. */
void gst_xpu_model_post_setup(gpointer element, const XpuInferenceSetup *setup);
