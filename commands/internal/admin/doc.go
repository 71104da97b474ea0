// Package admin has the commands that configure, save and stop the server: CONFIG, SAVE, SHUTDOWN and their kin.
package admin
