// SPDX-License-Identifier: GPL-2.0
/*
 * Output and keyboard input of rdgram top. On a terminal, ncurses shows each frame in place of
 * the previous one. For a file or a pipe, the frames are printed in sequence.
 */
#include <curses.h>
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "top.h"

/* The frame size if standard output is not a terminal. */
static const struct screen_size batch_size = { .rows = 50, .columns = 100 };
static const int fatal_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };

static SCREEN *screen;		/* nullptr if standard output is not a terminal */
static char *last_frame;
static int keyboard_fd = -1, signal_fd = -1;
static sigset_t saved_mask;

/* Block the fatal signals until terminal_close(). One that is pending ends terminal_wait(). */
static void defer_fatal_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		sigaddset(&signals, fatal_signals[i]);
	sigprocmask(SIG_BLOCK, &signals, &saved_mask);
	signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (signal_fd < 0)
		err(EXIT_FAILURE, "signalfd");
}

/*
 * Runs at exit. Restore the terminal, and print the last frame as plain text so that it stays
 * visible, followed by any error message. A pending fatal signal then terminates the process.
 */
static void terminal_close(void)
{
	/* A terminal with no alternate screen would otherwise show the frame twice. */
	erase();
	refresh();
	endwin();
	if (last_frame)
		fputs(last_frame, stdout);
	fflush(stdout);
	fflush(stderr);
	/* ncurses installs handlers that would exit with status 1 instead. */
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		signal(fatal_signals[i], SIG_DFL);
	sigprocmask(SIG_SETMASK, &saved_mask, nullptr);
}

/* Draw @text from the top left corner. Lines that exceed the screen's width are truncated. */
static void draw_text(const char *text)
{
	/* addnstr() wraps a long line, so each clrtobot() erases the previous line's excess. */
	for (int row = 0; move(row, 0) == OK; row++) {
		size_t len = strcspn(text, "\n");

		clrtobot();
		if (!*text)
			break;
		addnstr(text, (int)len);
		text += len + (text[len] == '\n');
	}
	refresh();
}

/* Start ncurses if standard output is a terminal. Exits if its type is not usable. */
void terminal_open(void)
{
	if (!isatty(STDOUT_FILENO))
		return;
	defer_fatal_signals();
	/* ncurses would prefer these to the terminal's size, and so miss a resize. */
	unsetenv("LINES");
	unsetenv("COLUMNS");
	screen = newterm(nullptr, stdout, stdin);
	if (!screen || !tigetstr("cup")) {
		endwin();
		errx(EXIT_FAILURE,
		     "unknown or unsupported terminal type TERM='%s': set it to a type such as xterm, or use 'rdgram top | cat'",
		     getenv("TERM") ?: "");
	}
	/* Hold error messages until terminal_close(), because endwin() would erase them. */
	setvbuf(stderr, nullptr, _IOFBF, 0);
	atexit(terminal_close);
	cbreak();
	noecho();
	nodelay(stdscr, true);
	curs_set(0);
	if (isatty(STDIN_FILENO))
		keyboard_fd = STDIN_FILENO;
	else
		typeahead(-1);
	draw_text("Measuring...");
}

struct screen_size terminal_get_size(void)
{
	if (!screen)
		return batch_size;
	/* After a SIGWINCH, refresh() updates LINES and COLS. */
	refresh();
	return (struct screen_size){ LINES, COLS };
}

/* Show @frame, which must come from malloc(). This takes over the allocation. */
void terminal_show_frame(char *frame)
{
	if (screen)
		draw_text(frame);
	else
		printf("%s%s", last_frame ? "\n" : "", frame);
	free(last_frame);
	last_frame = frame;
}

/* Wait until @deadline_ns. Return false for the key 'q', a fatal signal, or a hangup. */
bool terminal_wait(__u64 deadline_ns)
{
	struct pollfd fds[] = { { signal_fd, POLLIN, 0 }, { keyboard_fd, POLLIN, 0 } };

	for (;;) {
		struct timespec timeout = get_remaining_time(deadline_ns);
		int ready = ppoll(fds, ARRAY_SIZE(fds), &timeout, nullptr);
		int key;

		if (!ready)
			return true;
		if (ready < 0 && errno == EINTR)
			continue;
		if (ready < 0)
			err(EXIT_FAILURE, "poll");
		if (fds[0].revents)
			return false;
		key = getch();
		if (key == ERR || key == 'q' || key == 'Q')
			return false;
	}
}
