/* A grey test clip, drawn from a small scene file: textured rectangles that move over a panning background. */
#ifndef SCENE_H
#define SCENE_H

#include <stdint.h>

enum { WIDTH = 352, HEIGHT = 288, FRAMES = 8 };

typedef struct {
    uint8_t pixels[HEIGHT][WIDTH];
} Frame;

/* Exits with a message if the file cannot be used. */
void render_scene(const char *path, Frame clip[FRAMES]);

#endif
