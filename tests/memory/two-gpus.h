/* Two copies of lavapipe that pass for NVIDIA's GPUs, each with a UUID and a DRM node of its own. */
#pragma once

/* Before Vulkan is first used. */
void install_two_gpus(void);
void remove_two_gpus(void);

/* Files whose device numbers stand for the nodes. */
#define FIRST_NODE "/dev/null"
#define SECOND_NODE "/dev/zero"
