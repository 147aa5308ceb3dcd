project('prog', 'c')
executable('prog', 'main.c', 'work.c')
