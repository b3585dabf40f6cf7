package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/flowpact/flowpact/client"
	"github.com/flowpact/flowpact/internal/api/problem"
	"github.com/flowpact/flowpact/internal/cli/render"
	"github.com/flowpact/flowpact/internal/support/textfile"
	"github.com/flowpact/flowpact/module"
)

func (a *app) memberCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "member",
		Short: "Add, remove and list the members of dynamic sets",
		Long: `Change the members of a dynamic set, which makes no revision. An address that would
break an expectation is refused.`,
		Example: "  flowpact member add fw/banned 192.0.2.7 --ttl 10m\n  flowpact member list fw/banned",
		RunE: func(command *cobra.Command, _ []string) error {
			return usageError(command, "member takes add, remove or list")
		},
	}
	var ttl lifeTime
	add := a.memberChange("add", "Put addresses or prefixes into a dynamic set", func(set string, members []string) client.MemberChange {
		return client.MemberChange{Set: set, Add: members, TTLSeconds: int(ttl)}
	})
	add.Flags().Var(&ttl, "ttl", "remove them after this time, such as 10m, 7d or a number of seconds")
	remove := a.memberChange("remove", "Take addresses or prefixes out of a dynamic set", func(set string, members []string) client.MemberChange {
		return client.MemberChange{Set: set, Remove: members}
	})
	list := &cobra.Command{Use: "list [DOCUMENT/SET]", Short: "List the members of one dynamic set, or of all", Example: "  flowpact member list fw/banned", Args: takes(0, 1, "at most one set")}
	filter := a.liveFlags(list, "address")
	list.RunE = func(command *cobra.Command, args []string) error {
		return query(a, render.Printer.Members, func(c *client.Client) (*client.LiveList[client.Member], error) {
			return c.Members(command.Context(), strings.Join(args, ""), filter())
		})
	}
	command.AddCommand(add, remove, list)
	return command
}

func (a *app) memberChange(verb, short string, change func(set string, members []string) client.MemberChange) *cobra.Command {
	return &cobra.Command{
		Use:     verb + " DOCUMENT/SET ADDRESS...",
		Short:   short,
		Long:    short + `, all or none. Given "-", it reads them from standard input,` + "\nwhere \"#\" and \";\" start a comment.",
		Example: "  flowpact member " + verb + " fw/banned 192.0.2.7 198.51.100.0/24\n  flowpact member " + verb + " fw/banned - < addresses.txt",
		Args:    takes(2, -1, "a set, as DOCUMENT/SET, and at least one address"),
		RunE: func(command *cobra.Command, args []string) (err error) {
			members := args[1:]
			if len(members) == 1 && members[0] == "-" {
				if members, err = readMembers(a.In); err != nil {
					return err
				}
			} else if err := checkMembers(members); err != nil {
				return problem.New(http.StatusBadRequest, err.Error())
			}
			verdict, err := ask(func(c *client.Client) (*client.Report, error) {
				return c.ChangeMembers(command.Context(), change(args[0], members))
			})
			if err != nil {
				return err
			}
			return showVerdict(a, verdict, render.Printer.MembersChanged)
		},
	}
}

func checkMembers(members []string) error {
	for _, member := range members {
		if err := new(module.Prefix).UnmarshalText([]byte(member)); err != nil {
			return err
		}
	}
	return nil
}

// maxMemberList is the most text that is read of a list of members.
const maxMemberList = 32 << 20

func readMembers(in io.Reader) (members []string, err error) {
	content, err := io.ReadAll(io.LimitReader(in, maxMemberList+1))
	if err != nil {
		return nil, problem.New(http.StatusBadRequest, "standard input: "+err.Error())
	} else if len(content) > maxMemberList {
		return nil, problem.New(http.StatusBadRequest, fmt.Sprintf("standard input is larger than %d MiB", maxMemberList>>20))
	}
	lines := strings.NewReplacer("\r\n", "\n", "\r", "\n", ";", "#").Replace(string(textfile.Decode(content)))
	for i, line := range strings.Split(lines, "\n") {
		line, _, _ = strings.Cut(line, "#")
		if err := checkMembers(strings.Fields(line)); err != nil {
			return nil, problem.BadInput(client.Mistake{File: "standard input", Line: i + 1, Message: err.Error()})
		}
		members = append(members, strings.Fields(line)...)
	}
	if members == nil {
		return nil, problem.New(http.StatusBadRequest, "standard input has no address")
	}
	return members, nil
}

// A lifeTime is the value of --ttl, in seconds.
type lifeTime int

func (t *lifeTime) Type() string { return "duration" }

func (t *lifeTime) String() string {
	if *t == 0 {
		return ""
	}
	return (time.Duration(*t) * time.Second).String()
}

// Set takes a bare number for seconds and -1 for no end, as fail2ban writes them.
func (t *lifeTime) Set(text string) error {
	d, err := time.ParseDuration(text)
	if seconds, notBare := strconv.ParseInt(text, 10, 32); notBare == nil {
		d, err = time.Duration(seconds)*time.Second, nil
	} else if days, notDays := strconv.ParseInt(strings.TrimSuffix(text, "d"), 10, 16); notDays == nil {
		d, err = time.Duration(days)*24*time.Hour, nil
	}
	if text == "-1" {
		d = 0
	} else if err != nil || d < time.Second || d > 3650*24*time.Hour {
		return errors.New("it is a time from a second to ten years, such as 10m, 7d or 600")
	}
	*t = lifeTime((d + time.Second - 1) / time.Second)
	return nil
}
