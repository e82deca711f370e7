tbreak measure
run
tbreak bodies.cu:53 if blockIdx.x == 1 && threadIdx.x == 5
continue
print i
print body
print body.speed
print body.tag
print body.phase
print body.high
print pair
print small
print limits
print bodies[2]
print bodies->mass
print (bodies + 4)->name
print weights
print offset
print sizeof(Body)
print &bodies[3] - bodies
whatis body.speed
whatis bodies
ptype Vec
print/x pair
print body.name[0]
tbreak bodies.cu:10 if blockIdx.x == 1 && threadIdx.x == 5
continue
print product
print *this
print other.z
print x
backtrace
up
print scale
print body.mass
up
print i
down
down
finish
tbreak bodies.cu:39 if blockIdx.x == 1 && threadIdx.x == 5
continue
print result
print (int)result
tbreak bodies.cu:44 if blockIdx.x == 1 && threadIdx.x == 5
continue
print doubled
backtrace
tbreak bodies.cu:55 if blockIdx.x == 1 && threadIdx.x == 5
continue
print total
print total * 2 + i
print body.phase == GAS
