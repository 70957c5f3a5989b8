// Introspects and calls a nettraced with Debian's Varlink library, and prints what it found as JSON.
package main

import (
	"context"
	"encoding/json"
	"os"
	"strings"

	"github.com/varlink/go/varlink"
	"github.com/varlink/go/varlink/idl"
)

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func main() {
	ctx := context.Background()
	connection, err := varlink.NewConnection(ctx, "unix:"+os.Args[1])
	must(err)

	var interfaces []string
	must(connection.GetInfo(ctx, nil, nil, nil, nil, &interfaces))
	methods := map[string][]string{}
	for _, name := range interfaces {
		description, err := connection.GetInterfaceDescription(ctx, name)
		must(err)
		// This parser predates capitals in the names of interfaces.
		parsed, err := idl.New(strings.ReplaceAll(description, name, strings.ToLower(name)))
		must(err)
		for _, method := range parsed.Methods {
			methods[name] = append(methods[name], method.Name)
		}
	}

	var status, report map[string]interface{}
	must(connection.Call(ctx, "io.nettraced.Recorder.Status", nil, &status))
	nobody := map[string][]string{"comms": {"nobody-by-this-name"}}
	refusal := connection.Call(ctx, "io.nettraced.Recorder.Report", nobody, &report).(*varlink.Error)
	must(json.NewEncoder(os.Stdout).Encode(map[string]interface{}{
		"methods": methods, "status": status, "refusal": refusal.Name,
	}))
}
