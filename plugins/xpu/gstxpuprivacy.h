/* Whether a pipeline hides objects that an element can still see. From any thread, with no lock held. */
#pragma once

#include <gst/gst.h>

/* Looks at each xpuoverlay of the whole pipeline that has style=blur. Returns the name of one that the frames
 * of a @sink pad have not passed through, or NULL. Counts those that they have in *@n_passed. */
char *gst_xpu_privacy_find_bypassed(GstElement *element, GstPad *sink, guint *n_passed);
