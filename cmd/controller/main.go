// Controller is the flowpact command, with the built-in modules.
package main

import "github.com/flowpact/flowpact"

func main() { flowpact.Main() }
