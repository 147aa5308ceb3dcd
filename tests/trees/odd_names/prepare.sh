mkdir "l'été 1"
mv work.h "l'été 1"
mv work.c "l'été 1/wörk \"2\".c"
