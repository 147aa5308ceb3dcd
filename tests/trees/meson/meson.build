project('prog', 'c')
executable('prog', 'main.c', link_with: static_library('work', 'work.c'))
