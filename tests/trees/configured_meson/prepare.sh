meson setup build
ninja -C build
