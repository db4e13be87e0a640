// Command inspector is the program with which the tests see volumes and files as the work does, under every driver.
// It appends its user and its run to the file runs in each volume, and to each file that its arguments name.
// Then it prints those files. If the variable STAY is set, it runs on as a service does.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"
)

// stayTime is longer than any test.
const stayTime = time.Hour

func main() {
	paths := os.Args[1:]
	for _, variable := range os.Environ() {
		name, dir, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "MUSTER_VOLUME_") {
			fmt.Println(variable)
			paths = append(paths, dir+"/runs")
		}
	}

	for _, path := range paths {
		if err := appendAndPrint(path); err != nil {
			log.Fatal(err)
		}
	}
	if os.Getenv("STAY") != "" {
		time.Sleep(stayTime)
	}
}

func appendAndPrint(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, writeErr := fmt.Fprintf(file, "[user %d, run %s]", os.Getuid(), os.Getenv("MUSTER_RUN"))
	closeErr := file.Close()
	content, readErr := os.ReadFile(path)
	fmt.Printf("%q\n", content)
	return errors.Join(writeErr, closeErr, readErr)
}
