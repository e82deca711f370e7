tbreak multiply
run
tbreak tiles.cu:12 if blockIdx.x == 1 && blockIdx.y == 1 && threadIdx.x == 2 && threadIdx.y == 3
continue
print row
print column
print n
print start
print sum
print threadIdx
print blockIdx
print blockDim
print gridDim
print a[row * n + start + threadIdx.x]
print a[8]@4
print b[63] / 7
tbreak tiles.cu:17 if blockIdx.x == 1 && blockIdx.y == 1 && threadIdx.x == 1 && threadIdx.y == 2 && start == 4 && k == 2
continue
print k
print term
print sum
print left
print right[1]
print right[k][threadIdx.x]
print sizeof(left)
cuda thread (3,0,0)
print row
print column
print term
tbreak tiles.cu:22 if blockIdx.x == 1 && blockIdx.y == 1 && threadIdx.x == 0 && threadIdx.y == 1
continue
print c[row * n + column]
print c[row * n + 4]@4
print row > column || !n
print -row % 3
print/x row * 100
