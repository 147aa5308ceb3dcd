#!/bin/sh
# partition.sh GRAPH OUTPUT [OPTION...]: cuts the graph into 64 parts. gpmetis writes them beside the graph.
graph=$1 output=$2
shift 2
build-release/programs/gpmetis "$@" "$graph" 64 && mv "$graph.part.64" "$output"
