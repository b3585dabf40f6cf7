package client

// A SwitchProblem is something about a connected switch's set-up that needs the operator.
type SwitchProblem struct {
	Severity Severity          `json:"severity"`
	Kind     SwitchProblemKind `json:"kind"`
	Message  string            `json:"message"`
	// Advice is the way out.
	Advice string `json:"advice"`
}

// A SwitchProblemKind says what a [SwitchProblem] is about.
type SwitchProblemKind string

const (
	// NoDatabase means that the controller cannot read the switch's database.
	NoDatabase SwitchProblemKind = "no-database"
	// InBand means that the switch has hidden flows above the chain.
	InBand SwitchProblemKind = "in-band"
	// AmbiguousPort means that it is unclear which port some rules are about.
	AmbiguousPort SwitchProblemKind = "ambiguous-port"
	// UnswitchedPort is a port that the chain cannot switch frames for.
	UnswitchedPort SwitchProblemKind = "unswitched-port"
	// TooManyRecirculations means that a packet may be dropped on its way across patch ports.
	TooManyRecirculations SwitchProblemKind = "recirculations"
)
