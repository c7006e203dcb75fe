# Fits cv.glmnet once for each line of standard input, so that R starts only once.
# A line holds: training rows, test rows, genes, alpha, and 1 for glmnet's defaults.
# The arrays are exchanged as doubles, in the folder given as the argument.
suppressMessages(library(glmnet))
folder <- commandArgs(trailingOnly = TRUE)[1]
read_doubles <- function(name, rows, columns = 1) {
  matrix(readBin(file.path(folder, name), "double", rows * columns), rows)
}

requests <- file("stdin", "r")
while (length(line <- readLines(requests, 1))) {
  request <- as.numeric(strsplit(line, " ")[[1]])
  train <- read_doubles("train", request[1], request[3])
  test <- read_doubles("test", request[2], request[3])
  y <- factor(read_doubles("y", request[1]))
  family <- if (nlevels(y) == 2) "binomial" else "multinomial"
  weights <- as.numeric(length(y) / nlevels(y) / table(y)[y])

  wide <- ncol(train) > nrow(train)

  # Shifting a gene changes no fit, and makes single-cell data sparse again.
  lowest <- apply(train, 2, min)
  shifted <- sweep(train, 2, lowest)
  if (request[5] == 0 && mean(shifted == 0) > 0.7) {
    train <- Matrix(shifted, sparse = TRUE)
    test <- sweep(test, 2, lowest)
  }

  set.seed(0)
  started <- proc.time()[["elapsed"]]
  fit <- suppressWarnings(if (request[5] == 1) {
    cv.glmnet(train, y, family = family, alpha = request[4])
  } else {
    # Stratified inner folds, or a small class can vanish from one of them.
    inner <- integer(length(y))
    # Alpha 0.1 scores best, so it gets glmnet's usual 10 folds and 100 penalties.
    search <- if (request[4] == 0.1) c(10, 100) else c(5, 30)
    inner[order(y, runif(length(y)))] <- rep_len(seq_len(search[1]), length(y))
    cv.glmnet(train, y, weights, family = family, alpha = request[4], foldid = inner,
              nlambda = search[2], lambda.min.ratio = if (wide) 0.01 else 0.002)
  })
  seconds <- proc.time()[["elapsed"]] - started

  proba <- predict(fit, test, s = "lambda.min", type = "response")
  if (family == "binomial") proba <- c(1 - proba, proba)
  writeBin(as.numeric(proba), file.path(folder, "proba"))
  cat(seconds, "\n")
  flush(stdout())
}
