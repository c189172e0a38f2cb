// Package durability holds the tests that nothing is ever lost: under failing
// storage, killed processes and many writers. They use only the public API.
//
// The default sizes are quick. docs/concurrency.md has the commands for the full
// sizes, for object stores and for another engine writing alongside.
package durability
