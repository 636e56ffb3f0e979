/* One camera's branch of the pipeline, with a thread that keeps it connected. */
#pragma once

#include "list.h"

#include <gst/gst.h>

G_DECLARE_FINAL_TYPE(Camera, camera, EXAMPLE, CAMERA, GstBin)

typedef struct {
  GstStructure *inference;  /* properties of xpuinfer */
  GstStructure *publishing; /* those of xpumqttsink, or NULL. The camera's name is added to the topic. */
  gboolean tracks_only;
  int timeout; /* seconds without a frame, after which a camera counts as lost */
} CameraSettings;

/* Adds a branch to a playing @pipeline. Returns NULL, having said why, if it cannot start. */
Camera *camera_start(GstBin *pipeline, const char *name, const Listing *listing,
                     const CameraSettings *settings);
gboolean camera_is_as_listed(const Camera *camera, const Listing *listing);
void camera_reread_zones(Camera *camera);
/* Returns at once, so that many cameras can stop side by side. */
void camera_request_stop(Camera *camera);
/* Waits for the last lines, removes the branch and frees the camera. */
void camera_finish(Camera *camera);
