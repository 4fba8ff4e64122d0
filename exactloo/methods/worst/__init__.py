"""The greatest value of a mean over all problems of one shape.

For a learner that ignores order, a mean over samples is a polynomial in the cells'
probabilities.

    outcomes    finds that polynomial exactly, by one enumeration of the count vectors
    search      brackets its greatest value. Start here.
    climbing    finds good problems, for the lower end of the bracket
    simplices   halves sets of problems, for the upper end
"""
