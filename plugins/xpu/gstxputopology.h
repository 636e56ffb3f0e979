/* What lies round an element in its pipeline. From any thread, with no lock held. */
#pragma once

#include <gst/gst.h>

/* Asks upstream of a @sink pad. Returns FALSE when that cannot tell yet. */
gboolean gst_xpu_topology_find_liveness(GstPad *sink, gboolean *is_live);

/* Whether the frames that leave a @source pad reach only one sink, or only sinks that drop late frames. A QoS
 * event speaks for one sink, and any other may be a recording or a log that wants every frame. */
gboolean gst_xpu_topology_feeds_only_displays(GstPad *source);
/* The same for all the raw frames of the decoder or camera that feeds a @sink pad, which is who would obey
 * such an event. */
gboolean gst_xpu_topology_is_fed_only_for_displays(GstPad *sink);

/* Whether the frames that leave a @source pad reach, unchanged, a sink that takes any memory and may read it,
 * such as a filesink. That one has asked for neither a device's memory nor padded rows. */
gboolean gst_xpu_topology_feeds_plain_reader(GstPad *source);
/* The same for the frames that come to a @sink pad, through the other branches of a tee. */
gboolean gst_xpu_topology_shares_with_plain_reader(GstPad *sink);

/* Whether anything upstream of a @sink pad, other than xpu elements, may attach objects to frames. */
gboolean gst_xpu_topology_has_other_analysers(GstPad *sink);
