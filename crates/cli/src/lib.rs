//! The sapwood command.
