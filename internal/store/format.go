package store

import (
	"context"
	"fmt"
	"strconv"
)

// format is the version of the layout below. Raise it when an older controller
// would misread the state; a key or JSON member that it can ignore needs none.
//
//	format                decimal, or "restoring"
//	log/N                 one commit: edits to the tables (log.go)
//	text/FAMILY/0         a document's text (text.go)
//	text/FAMILY/N         the splices that make version N of it
//	seal                  the number of the other records, and the sum of their checksums (seal.go)
//	journal/NAME/N        an entry
//	token/NAME            a token's hash and rights
//
// N is 16 hexadecimal digits. A commit writes its texts and then its entry in the
// log, so it is atomic wherever one key is. The tables are:
//
//	meta          revision, complete: decimal
//	documents     NAME: JSON of a Document
//	layout/CHAIN  the compiler's keys and values
//	switches      16 hexadecimal digits: JSON of a Switch
//	owners        NAME: JSON of an Owner
//	records/NAME  that owner's keys and values
//	dynamic       TRANSACTION/SET/PREFIX: JSON of a member or a lease
//	history       N: JSON of an Event
const format = 3

// oldestFormat is that of the first release. It lacks only the seal, which the first write adds.
const oldestFormat = 2

func currentFormat() pair { return pair{formatKey, decimal(format)} }

const (
	formatKey     = "format"
	sealKey       = "seal"
	logPrefix     = "log/"
	textPrefix    = "text/"
	journalPrefix = "journal/"
	tokenPrefix   = "token/"

	// restoring stands for the format while a restore is under way.
	restoring = "restoring"
)

const (
	metaTable      = "meta"
	documentsTable = "documents"
	switchesTable  = "switches"
	ownersTable    = "owners"
	historyTable   = "history"
	dynamicTable   = "dynamic"
	layoutTables   = "layout/"
	recordsTables  = "records/"

	revisionKey = "revision"
	completeKey = "complete"
)

// A backend keeps values of any size under ordered keys.
type backend interface {
	// read returns the pairs of a span as they were at one moment, in order.
	read(ctx context.Context, s span) ([]pair, error)
	// keys may also list the remains of values that were never written whole.
	keys(s span) []string
	// write puts pairs in order: a failure may leave the first few. The spans are
	// dropped afterwards, and perhaps only with the next write unless puts is empty.
	write(ctx context.Context, puts []pair, drops []span) error
	// upgrade brings it to the current format, as any write does.
	upgrade(ctx context.Context) error
	close() error
	place
}

type pair struct {
	key   string
	value []byte
}

// A span is the keys from one up to, and without, another.
type span struct{ from, to string }

var everything = span{"", "\xff"}

func under(prefix string) span { return span{prefix, prefix + "~"} }

// only relies on no key having a character below "$".
func only(key string) span { return span{key, key + "$"} }

func numbered(prefix string, n uint64) string { return fmt.Sprintf("%s%016x", prefix, n) }

func numberOf(key, prefix string) (uint64, error) {
	n, err := strconv.ParseUint(key[len(prefix):], 16, 64)
	if err != nil {
		return 0, damaged("its key %q has no number", key)
	}
	return n, nil
}

func decimal(n uint64) []byte { return strconv.AppendUint(nil, n, 10) }

func checkFormat(value []byte) error {
	switch found, err := strconv.ParseUint(string(value), 10, 64); {
	case string(value) == restoring:
		return fmt.Errorf(`a restore into it did not finish: run "flowpact restore --replace" again`)
	case err != nil:
		return damaged("its format number is lost")
	case found > format:
		return fmt.Errorf("it has state format %d, and this flowpact reads formats up to %d: run a newer flowpact", found, format)
	case found < oldestFormat:
		return fmt.Errorf("it has state format %d, which no release reads: apply the documents again on a new state", found)
	}
	return nil
}
