chmod a-w ./*
