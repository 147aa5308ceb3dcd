cmake_minimum_required(VERSION 3.16)
project(prog C)
add_executable(prog main.c work.c)
