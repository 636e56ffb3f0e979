/* Preloaded, this holds up the thread that starts a uridecodebin3, as a busy machine may. That element starts
 * its source before its decoder, and a file that is read in between leaves the pipeline waiting for ever. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <gst/gst.h>
#include <unistd.h>

enum { DELAY_US = 500000 };

gboolean gst_element_sync_state_with_parent(GstElement *element)
{
  void *core = dlopen("libgstreamer-1.0.so.0", RTLD_LAZY | RTLD_NOLOAD);
  gboolean (*real)(GstElement *) = dlsym(core, __func__);
  gboolean is_synced = real(element);
  if (strstr(GST_OBJECT_NAME(element), "urisourcebin"))
    usleep(DELAY_US);
  return is_synced;
}
