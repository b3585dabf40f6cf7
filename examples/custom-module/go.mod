module example.com/custom-module

go 1.26.0

require github.com/flowpact/flowpact v0.0.0

// flowpact comes from a checkout, and not from a module proxy.
replace github.com/flowpact/flowpact => ../..
