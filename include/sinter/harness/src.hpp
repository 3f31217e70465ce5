// The definitions of this folder.
#pragma once
