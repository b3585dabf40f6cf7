package wire

import "fmt"

// Error is a switch's refusal of the message with the same xid.
type Error struct {
	Type, Code uint16
	// Experimenter says whose Code it is, when that is not the standard's.
	Experimenter uint32
}

// Error types.
const (
	errorHello        = 0
	errorRequest      = 1
	errorAction       = 2
	errorInstruction  = 3
	errorMatch        = 4
	errorFlowMod      = 5
	errorGroupMod     = 6
	errorConfig       = 10
	errorRole         = 11
	errorMeterMod     = 12
	errorExperimenter = 0xffff
)

func (d *decoder) errorMessage() Error {
	e := Error{Type: d.uint16(), Code: d.uint16()}
	if e.Type == errorExperimenter {
		e.Experimenter = d.uint32()
	}
	return e
}

func standardError(kind, code uint16) Error { return Error{Type: kind, Code: code} }
func niciraError(code uint16) Error         { return Error{errorExperimenter, code, experimenterNicira} }
func onfError(code uint16) Error            { return Error{errorExperimenter, code, experimenterONF} }

var (
	errUnknownBundle = onfError(2302)
	errBundleTimeout = onfError(2314)
)

// ErrStale refuses a role, as the switch has seen a later generation.
var ErrStale = standardError(errorRole, 0)

// BundleExpired reports whether e means that the switch has dropped a bundle
// that was left idle, which it does after ten seconds by default.
func (e Error) BundleExpired() bool { return e == errUnknownBundle || e == errBundleTimeout }

// Error returns the reason in words, and then the name to look it up by.
func (e Error) Error() string {
	if r, ok := reasons[e]; ok {
		return fmt.Sprintf("%s (%s)", r.words, r.name)
	}
	if e.Type == errorExperimenter {
		return fmt.Sprintf("error %d of experimenter %#x", e.Code, e.Experimenter)
	}
	if subject, ok := errorSubjects[e.Type]; ok {
		return fmt.Sprintf("%s is not acceptable (error type %d, code %d)", subject, e.Type, e.Code)
	}
	return fmt.Sprintf("error type %d, code %d", e.Type, e.Code)
}

var errorSubjects = map[uint16]string{
	errorHello: "the greeting", errorRequest: "the request", errorAction: "an action",
	errorInstruction: "an instruction", errorMatch: "the match", errorFlowMod: "the flow",
	errorGroupMod: "the group", errorConfig: "the configuration", errorMeterMod: "the meter",
}

// reasons covers the errors that the messages of this package can provoke.
var reasons = map[Error]struct{ name, words string }{
	standardError(errorHello, 0): {"OFPHFC_INCOMPATIBLE", "there is no OpenFlow version in common"},

	standardError(errorRequest, 1):  {"OFPBRC_BAD_TYPE", "the switch does not know this kind of message"},
	standardError(errorRequest, 2):  {"OFPBRC_BAD_STAT", "the switch does not know this kind of query"},
	standardError(errorRequest, 3):  {"OFPBRC_BAD_VENDOR", "the switch lacks the Open vSwitch extensions"},
	standardError(errorRequest, 4):  {"OFPBRC_BAD_SUBTYPE", "the switch lacks an Open vSwitch extension"},
	standardError(errorRequest, 5):  {"OFPBRC_EPERM", "the request is not permitted"},
	standardError(errorRequest, 6):  {"OFPBRC_BAD_LEN", "the message has the wrong length"},
	standardError(errorRequest, 9):  {"OFPBRC_BAD_TABLE_ID", "there is no such table"},
	standardError(errorRequest, 10): {"OFPBRC_IS_SECONDARY", "another controller is the primary one"},
	standardError(errorRequest, 11): {"OFPBRC_BAD_PORT", "the port number is not valid"},
	standardError(errorRequest, 12): {"OFPBRC_BAD_PACKET", "the packet is not valid"},

	standardError(errorAction, 0):  {"OFPBAC_BAD_TYPE", "the switch does not know an action"},
	standardError(errorAction, 1):  {"OFPBAC_BAD_LEN", "an action has the wrong length"},
	standardError(errorAction, 2):  {"OFPBAC_BAD_VENDOR", "the switch lacks the Open vSwitch actions"},
	standardError(errorAction, 3):  {"OFPBAC_BAD_VENDOR_TYPE", "the switch lacks an Open vSwitch action"},
	standardError(errorAction, 4):  {"OFPBAC_BAD_OUT_PORT", "an output port is not valid"},
	standardError(errorAction, 5):  {"OFPBAC_BAD_ARGUMENT", "an action has an invalid argument"},
	standardError(errorAction, 7):  {"OFPBAC_TOO_MANY", "there are too many actions"},
	standardError(errorAction, 9):  {"OFPBAC_BAD_OUT_GROUP", "an action names a group that does not exist"},
	standardError(errorAction, 10): {"OFPBAC_MATCH_INCONSISTENT", "an action needs a header that the match does not ensure"},
	standardError(errorAction, 11): {"OFPBAC_UNSUPPORTED_ORDER", "the actions cannot run in this order"},
	standardError(errorAction, 13): {"OFPBAC_BAD_SET_TYPE", "an action names a field that it cannot use"},
	standardError(errorAction, 14): {"OFPBAC_BAD_SET_LEN", "an action reaches beyond the end of a field"},
	standardError(errorAction, 15): {"OFPBAC_BAD_SET_ARGUMENT", "a field cannot be set here, or not to this value"},
	niciraError(15):                {"NXBAC_BAD_CONJUNCTION", "a conjunction is invalid or shares its flow with other actions"},
	niciraError(42):                {"NXBAC_CT_DATAPATH_SUPPORT", "the datapath lacks a connection-tracking action"},

	standardError(errorInstruction, 2): {"OFPBIC_BAD_TABLE_ID", "a flow can only go on to a later table"},

	standardError(errorMatch, 5):  {"OFPBMC_BAD_WILDCARDS", "a value has bits outside its mask"},
	standardError(errorMatch, 6):  {"OFPBMC_BAD_FIELD", "the switch does not know a field"},
	standardError(errorMatch, 7):  {"OFPBMC_BAD_VALUE", "a field cannot have this value"},
	standardError(errorMatch, 8):  {"OFPBMC_BAD_MASK", "a field cannot have this mask"},
	standardError(errorMatch, 9):  {"OFPBMC_BAD_PREREQ", "the match tests a field without testing for its protocol"},
	standardError(errorMatch, 10): {"OFPBMC_DUP_FIELD", "the match tests a field twice"},
	niciraError(43):               {"NXBMC_CT_DATAPATH_SUPPORT", "the datapath lacks a connection-tracking field"},

	standardError(errorFlowMod, 1): {"OFPFMFC_TABLE_FULL", "the flow table is full"},
	standardError(errorFlowMod, 2): {"OFPFMFC_BAD_TABLE_ID", "there is no such table"},
	standardError(errorFlowMod, 4): {"OFPFMFC_EPERM", "the table may not be changed"},

	standardError(errorGroupMod, 0): {"OFPGMFC_GROUP_EXISTS", "the group exists already"},
	standardError(errorGroupMod, 1): {"OFPGMFC_INVALID_GROUP", "the group is not valid"},
	standardError(errorGroupMod, 3): {"OFPGMFC_OUT_OF_GROUPS", "there is no room for another group"},
	standardError(errorGroupMod, 4): {"OFPGMFC_OUT_OF_BUCKETS", "there is no room for so many buckets"},
	standardError(errorGroupMod, 8): {"OFPGMFC_UNKNOWN_GROUP", "the group does not exist"},

	standardError(errorMeterMod, 1):  {"OFPMMFC_METER_EXISTS", "the meter exists already"},
	standardError(errorMeterMod, 2):  {"OFPMMFC_INVALID_METER", "the meter does not exist, or the datapath has no such meter to give"},
	standardError(errorMeterMod, 3):  {"OFPMMFC_UNKNOWN_METER", "the meter does not exist"},
	standardError(errorMeterMod, 6):  {"OFPMMFC_BAD_RATE", "a meter cannot have this rate"},
	standardError(errorMeterMod, 7):  {"OFPMMFC_BAD_BURST", "a meter cannot have this burst"},
	standardError(errorMeterMod, 10): {"OFPMMFC_OUT_OF_METERS", "there is no room for another meter"},

	standardError(errorConfig, 0): {"OFPSCFC_BAD_FLAGS", "the switch cannot match on fragments"},

	ErrStale: {"OFPRRFC_STALE", "a controller with a later generation has claimed the switch"},

	errUnknownBundle: {"OFPBFC_BAD_ID", "the bundle is no longer open"},
	onfError(2305):   {"OFPBFC_OUT_OF_BUNDLES", "too many bundles are open"},
	onfError(2310):   {"OFPBFC_MSG_UNSUP", "this change cannot go in a bundle"},
	onfError(2312):   {"OFPBFC_MSG_TOO_MANY", "the bundle has too many changes"},
	onfError(2313):   {"OFPBFC_MSG_FAILED", "a change in the bundle failed"},
	errBundleTimeout: {"OFPBFC_TIMEOUT", "the bundle was left open too long"},
}
