tbreak scan
run
tbreak scan.cu:16 if threadIdx.x == 45 && distance == 4
continue
print t
print lane
print value
print other
print distance
print in[0]@8
next
next
print distance
print value
tbreak scan.cu:24 if threadIdx.x == 40
continue
print value
print digits
print second
print *first
print first[1]
print totals[1]
print/t lane
tbreak scan.cu:7 if threadIdx.x == 40 && n == 6
continue
print n
print below
up
print n
tbreak scan.cu:25 if threadIdx.x == 40
continue
print big
print big >> 3 & 255
cuda thread (63,0,0)
print big
print digits[1]
