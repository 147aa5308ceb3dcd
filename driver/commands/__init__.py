"""One module for each command. `looppunch` exports their functions, and the command line calls them."""
