// The functions of read.glsl for the upright picture, over those of the frame as it is stored.
ivec2 $_size() { return XPU_SIDEWAYS(@ORIENTATION) ? @stored_size().yx : @stored_size(); }
ivec2 @pixel(ivec2 pixel) { return xpu_stored_pixel(pixel, @stored_size(), @ORIENTATION); }
vec2 @position(vec2 position) { return xpu_stored_position(position, @stored_size(), @ORIENTATION); }
vec4 @fetch(ivec2 pixel) { return xpu_@stored_fetch(@pixel(pixel)); }
vec4 @interpolate(vec2 position) { return xpu_@stored_interpolate(@position(position)); }
vec4 $_read(ivec2 pixel) { return @stored_read(@pixel(pixel)); }
vec4 $_sample(vec2 position) { return @stored_sample(@position(position)); }
